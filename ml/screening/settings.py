"""The choices that a user has in training. Pages import these without importing scikit-learn."""

RECALL_FIRST, TANDEM, NAIVE_BAYES, PERCEPTRON = "recall_first", "tandem", "naive_bayes", "perceptron"
CLASSIFIER_TITLES = {
    RECALL_FIRST: "Recall-first",
    TANDEM: "Tandem",
    NAIVE_BAYES: "Naive Bayes",
    PERCEPTRON: "Perceptron",
}
TERM_SPOTTER = "term_spotter"
DEFAULT_CLASSIFIER = RECALL_FIRST
DEFAULT_RECALL = 0.98
TARGET_RECALLS = (0.8, 0.9, 0.95, 0.97, 0.98, 0.99, 1.0)
FEWEST_PATIENTS = 5  # of each kind, so that every fold has both


def decisions_before_learning(learned_from: int) -> int:
    """A model learns again after 20 more decisions, or a tenth more, as each time it screens every note again."""
    return learned_from + max(20, learned_from // 10)
