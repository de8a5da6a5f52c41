"""Heat maps, learning curves and the HTML report."""
