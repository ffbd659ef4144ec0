"""What methods are built from: the base class, and the parts that several share."""
