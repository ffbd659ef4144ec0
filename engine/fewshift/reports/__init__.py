"""Results as files: tables, figures and the HTML report."""
