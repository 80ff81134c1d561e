"""Heart failure as the case-finding paper defines it, with ICD codes in place of its HICDA ones."""

HEART_FAILURE_TERMS = [
    "CHF",
    "heart failure",
    "congestive heart failure",
    "decompensated heart failure",
    "cardiomyopathy",
    "pulmonary edema",
    "volume overload",
    "fluid overload",
]
HEART_FAILURE_CODES = [
    "I50",
    "I11.0",
    "I13.0",
    "I13.2",
    "I09.81",
    "428",
    "398.91",
    "402.x1",
    "404.x1",
    "404.x3",
]
