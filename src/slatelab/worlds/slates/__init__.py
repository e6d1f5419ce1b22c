"""What the worlds that show slates of items make of their traffic, attraction and clicks."""
