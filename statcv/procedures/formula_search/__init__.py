"""`search`: find the columns, transforms, curves and interactions of a formula."""
