"""What linked services stand for: storage, file formats and databases."""
