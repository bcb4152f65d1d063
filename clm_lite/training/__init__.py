"""Ways to train a model. Each is a function of its settings, and ``train`` chooses among them."""
