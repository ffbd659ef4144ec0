"""Controls that know nothing of the workspace."""
