"""Grammars from treebanks at full size: history, word classes and latent symbols."""
