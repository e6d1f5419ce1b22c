"""What the learning-to-rank policies share. Each has its own file beside this folder."""
