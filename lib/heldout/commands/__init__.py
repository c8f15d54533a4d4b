"""What the commands other than `report` do, and the stored model that they use."""
