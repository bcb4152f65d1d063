"""Ways to train a model. Each file holds a method, and the ``Recipe`` that offers it to users."""
