"""The local models that decide what a message teaches. They come with the `semantic` extra."""
