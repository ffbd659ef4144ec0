"""Icons, themes and the files that let the demo run offline."""
