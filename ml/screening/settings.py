"""The choices that a user has in training. Pages import these without importing scikit-learn."""

CLASSIFIER_TITLES = {"naive_bayes": "Naive Bayes", "perceptron": "Perceptron"}
DEFAULT_CLASSIFIER = "naive_bayes"
DEFAULT_RECALL = 0.98
