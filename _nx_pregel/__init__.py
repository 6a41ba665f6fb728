"""The networkx functions that pregel answers. `import networkx` reads this, so it imports nothing of pregel."""

from typing import Any, NamedTuple


class Function(NamedTuple):
    module: str  # of pregel.networkx_backend
    nanoseconds: int  # that networkx takes for an edge or a vertex, roughly; 0 if it runs here only by name
    searches: bool = False  # from every vertex


def _functions(module: str, nanoseconds: int, names: str, searches: bool = False) -> dict[str, Function]:
    return dict.fromkeys(names.split(), Function(module, nanoseconds, searches))


FUNCTIONS = {
    **_functions("centrality", 0, "degree_centrality in_degree_centrality out_degree_centrality"),
    **_functions("centrality", 600, "pagerank hits"),
    **_functions("centrality", 3000, "eigenvector_centrality katz_centrality"),
    **_functions("centrality", 100, "betweenness_centrality closeness_centrality harmonic_centrality", True),
    **_functions("communities", 400, "modularity"),
    **_functions("communities", 10_000, "louvain_communities leiden_communities"),
    **_functions("components", 60, "connected_components number_connected_components is_connected"),
    **_functions("components", 100, "weakly_connected_components number_weakly_connected_components"),
    **_functions("components", 100, "is_weakly_connected"),
    **_functions("components", 600, "strongly_connected_components number_strongly_connected_components"),
    **_functions("components", 600, "is_strongly_connected"),
    **_functions("components", 0, "node_connected_component"),
    **_functions("structure", 1000, "triangles core_number k_core k_shell k_crust k_corona"),
    **_functions("structure", 3000, "clustering average_clustering transitivity"),
    **_functions("structure", 1000, "minimum_spanning_tree maximum_spanning_tree"),
    **_functions("structure", 1000, "minimum_spanning_edges maximum_spanning_edges"),
    **_functions("structure", 0, "is_directed_acyclic_graph has_cycle topological_generations topological_sort"),
    **_functions("paths", 60, "single_source_shortest_path_length"),
    **_functions("paths", 400, "single_source_dijkstra_path_length multi_source_dijkstra_path_length"),
    **_functions("paths", 400, "all_pairs_dijkstra_path_length all_pairs_bellman_ford_path_length", True),
    **_functions("paths", 800, "single_source_bellman_ford_path_length"),
    **_functions(
        "paths",
        0,  # the rest either stop early in networkx, only call one of the above, or may break ties in another way
        """ancestors descendants descendants_at_distance bfs_layers has_path shortest_path shortest_path_length
        single_source_shortest_path single_target_shortest_path single_target_shortest_path_length
        bidirectional_shortest_path all_pairs_shortest_path all_pairs_shortest_path_length
        dijkstra_path dijkstra_path_length bidirectional_dijkstra single_source_dijkstra single_source_dijkstra_path
        multi_source_dijkstra multi_source_dijkstra_path all_pairs_dijkstra all_pairs_dijkstra_path
        bellman_ford_path bellman_ford_path_length single_source_bellman_ford
        single_source_bellman_ford_path all_pairs_bellman_ford_path""",
    ),
}


def backend_info() -> dict[str, Any]:
    return {
        "backend_name": "pregel",
        "project": "pregel",
        "package": "pregel",
        "short_summary": "Compiled vertex programs, on all cores.",
        "functions": {name: {} for name in FUNCTIONS},
    }
