"""Which of Polars' functions work on each row by itself, and what to write in place of the others.

The names are those of `expression_trees`. A function in neither table is refused, so a new one in Polars
needs a line here; tests/test_expressions.py finds it.
"""

from __future__ import annotations

import re


def _names(plain: str, **families: str) -> frozenset[str]:
    members = (f"{family}.{name}" for family, names in families.items() for name in names.split())
    return frozenset([*plain.split(), *members])


ROW_WISE = _names(
    """Abs Alias AsList AsStruct Atan2 Cast Ceil Clip Coalesce CumSumHorizontal Cut Element Erf Erfc Exp Field
    FillNull Floor Hash KeepName Log Log1p LowerBound MaxHorizontal MeanHorizontal MinHorizontal Negate PipeWithDtype
    Reinterpret RenameAlias RepeatBy Replace ReplaceStrict Round RoundSF Selector SetSortedFlag Sign StructEval
    SumHorizontal Ternary ToPhysical Truncate UpperBound XLogY""",
    ArrayExpr="""ArgMax ArgMin Concat Contains CountMatches Dot Get Join Length Max Mean Median Min Shift Slice Sort Std
    Sum ToList ToStruct Var""",
    BinaryExpr="""Base64Decode Base64Encode Contains EndsWith Find FindMany Get Head HexDecode HexEncode Reinterpret
    Size Slice StartsWith Tail""",
    Bitwise="CountOnes CountZeros LeadingOnes LeadingZeros TrailingOnes TrailingZeros",
    Boolean="""AllHorizontal AnyHorizontal IsBetween IsClose IsFinite IsIn IsInfinite IsNan IsNotNan IsNotNull IsNull
    Not""",
    Business="AddBusinessDay BusinessDayCount IsBusinessDay",
    Categorical="EndsWith LenBytes LenChars Physical Slice StartsWith To",
    Eval="Array ArrayAgg List ListAgg",
    Extension="Storage To",
    FillNullWithStrategy="One Zero",
    ListExpr="""ArgMax ArgMin Concat Contains CountMatches Diff DropNulls Gather GatherEvery Get Join Length Max Mean
    Median Min Sample SetOperation Shift Slice Sort Std Sum ToArray ToMap ToStruct Var""",
    MapExpr="ContainsKey Entries Get Keys Length Values",
    Operator="""And Eq EqValidity FloorDivide Gt GtEq LogicalAnd LogicalOr Lt LtEq Minus Modulus Multiply NotEq
    NotEqValidity Or Plus RustDivide TrueDivide TruncDivide Xor""",
    Pow="Cbrt Generic Sqrt",
    Range="DateRanges DatetimeRanges IntRanges LinearSpaces TimeRanges",
    Sql="Binary IsIn Round ToFloat",
    StringExpr="""Base64Decode Base64Encode ConcatHorizontal Contains ContainsAny CountMatches EndsWith EscapeRegex
    Extract ExtractAll ExtractGroups ExtractMany Find FindMany Format FromCodePoint Head HexDecode HexEncode JsonDecode
    JsonPathMatch LenBytes LenChars Lowercase Normalize PadEnd PadStart Replace ReplaceMany Reverse Slice Split
    SplitExact SplitN SplitRegex StartsWith StripChars StripCharsEnd StripCharsStart StripPrefix StripSuffix Strptime
    Tail Titlecase ToDecimal ToInteger Uppercase ZFill""",
    StructExpr="Drop FieldByName JsonEncode MapFieldNames PrefixFields RenameFields SelectFields SuffixFields",
    TemporalExpr="""BaseUtcOffset CastTimeUnit Century Combine ConvertTimeZone DSTOffset Date DateDiff DatetimeFunction
    Day DaysInMonth Duration Hour IsLeapYear IsoYear Microsecond Millennium Millisecond Minute Month MonthEnd MonthStart
    Nanosecond OffsetBy OrdinalDay Quarter Replace ReplaceTimeZone Round Second Time TimeStamp ToString TotalDays
    TotalHours TotalMicroseconds TotalMilliseconds TotalMinutes TotalNanoseconds TotalSeconds Truncate Week WeekDay
    Year""",
    Trigonometry="ArcCos ArcCosh ArcSin ArcSinh ArcTan ArcTanh Cos Cosh Cot Degrees Radians Sin Sinh Tan Tanh",
)
FOLDS = _names("CumFoldHorizontal CumReduceHorizontal FoldHorizontal ReduceHorizontal")
USERS_FUNCTIONS = _names("AnonymousFunction FfiPlugin")
OF_A_TABLE = _names("KeepName PipeWithDtype RenameAlias StructEval")  # what they do depends on the columns' names
# No value makes these fail.
INFALLIBLE = _names(
    "Abs Alias Coalesce Ternary",
    Boolean="IsBetween IsIn IsNotNull IsNull Not",
    Operator="And Eq EqValidity Gt GtEq LogicalAnd LogicalOr Lt LtEq Minus Multiply NotEq NotEqValidity Or Plus Xor",
    StringExpr="EndsWith LenBytes LenChars Lowercase StartsWith Uppercase",
    TemporalExpr="Date Day Hour Month Quarter WeekDay Year",
)
# Nor these, if all their inputs but the first are literals.
INFALLIBLE_BY_LITERALS = _names("", Operator="FloorDivide Modulus TrueDivide", StringExpr="Contains Head Slice Tail")
# The places of the inputs that Polars takes as one collection for all rows, unless they hold a list in each row.
COLLECTIONS = {
    "Boolean.IsIn": (1,),
    "Business.AddBusinessDay": (2,),
    "Business.BusinessDayCount": (2,),
    "Business.IsBusinessDay": (1,),
    "Replace": (1, 2),
    "ReplaceStrict": (1, 2),
    "Sql.IsIn": (1,),
}

MANY_ROWS = "looks at more than one row, and a task sees only some of them"
_REFUSED = {
    f"{MANY_ROWS}\nUse group_by(...).agg(...), or add .over(keys) to put the result beside each row.": _names(
        """ApproxNUnique ApproxQuantile Correlation Entropy Hist Kurtosis Len MaxBy MinBy NullCount Over Product
        Quantile Skew""",
        Agg="Count Implode Item Max Mean Median Min NUnique Std Sum Var",
        Bitwise="And Or Xor",
        Boolean="All Any HasNulls IsEmpty",
        FillNullWithStrategy="Max Mean Min",
        StringExpr="ConcatVertical",
    ),
    f"{MANY_ROWS}\nUse distinct, or count with group_by(...).agg(n=pl.len()) or pl.len().over(keys).": _names(
        "ArgUnique Mode Unique UniqueCounts ValueCounts", Boolean="IsDuplicated IsFirstDistinct IsLastDistinct IsUnique"
    ),
    f"{MANY_ROWS}\nUse sort or top. To go through each key's rows in order, add .over(keys, order_by=...).": _names(
        """ArgMax ArgMin ArgSort ArgWhere CumCount CumMax CumMin CumProd CumSum EwmMean EwmMeanBy EwmStd EwmSum EwmSumBy
        EwmVar Gather GatherEvery IndexOf InterpolateBy PctChange PeakMax PeakMin RLE RLEID Rank Reverse Rolling
        RollingExpr RollingExprBy SearchSorted Shift ShiftAndFill Slice Sort SortBy TopK TopKBy""",
        Agg="First FirstNonNull Last LastNonNull",
        Boolean="IsSorted",
        Diff="Drop Ignore",
        Eval="Cumulative",
        FillNullWithStrategy="Backward Forward",
        Interpolate="Linear Nearest",
    ),
    f"{MANY_ROWS}\nGive the breaks yourself, as in bin_intervals([10, 20], labels=...).": _names("Bin QCut"),
    f"{MANY_ROWS}\nUse the dataset's sample.": _names("Random"),
    f"{MANY_ROWS}\nIf your function works on each value by itself, write "
    "map_batches(function, is_elementwise=True).": USERS_FUNCTIONS,
    f"{MANY_ROWS}\nA fold must give a value for each row: leave out returns_scalar.": FOLDS,
    "changes the number of rows, so its values would land beside those of other rows\n"
    "Use the dataset's filter for fewer rows, and its explode or union for more.": _names(
        "Append ConcatExpr DropNans DropNulls Explode ExtendConstant Filter Reshape", ArrayExpr="Explode"
    ),
    "gives each row a value by its position, and a task sees only some of the rows\n"
    "Use pl.lit for one value. For several, put them in a table beside a key, and join it.": _names(
        "DataTypeFunction Repeat",
        Literal="Range Series",
        Range="DateRange DatetimeRange IntRange LinearSpace TimeRange",
    ),
}
ACROSS_ROWS = {name: reason for reason, names in _REFUSED.items() for name in names}
NOT_KNOWN = (
    "is not known to work on each row by itself, and a task sees only some of the rows\n"
    "If you know that it does, call it inside the dataset's map_batches."
)

_SPELLINGS = {
    "Agg.Count": "count or len",
    "AnonymousFunction": "map_batches",
    "ApproxNUnique": "approx_n_unique",
    "Bin": "binning by the data",
    "Categorical.Physical": "cat.physical",
    "Categorical.To": "cat.to",
    "DataTypeFunction": "default_value",
    "Eval.Cumulative": "cumulative_eval",
    "FfiPlugin": "a plugin",
    "Literal.Series": "a Series",
    "QCut": "qcut",
    "RLEID": "rle_id",
    "Random": "sample or shuffle",
    "RollingExpr": "a rolling window",
    "RollingExprBy": "a rolling window",
    "StringExpr.ConcatVertical": "str.join",
}
_FAMILIES = {
    "Bitwise": "bitwise_{}",
    "Diff": "diff",
    "FillNullWithStrategy": "fill_null(strategy='{}')",
    "Interpolate": "interpolate",
}


def spelling(name: str) -> str:
    """The function's name in Python."""
    family, _, member = name.rpartition(".")
    words = re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", member).lower()
    return _SPELLINGS.get(name) or _FAMILIES.get(family, "{}").format(words)
