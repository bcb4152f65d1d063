"""``Model``, the kinds of language model that it can hold, and their ``Forest`` of trees."""
