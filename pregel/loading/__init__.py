"""From edge lists to partitions, as MapReduce stages."""
