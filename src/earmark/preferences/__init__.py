"""How the user wants to be answered: typed settings, their precedence, and the wordings that set them."""
