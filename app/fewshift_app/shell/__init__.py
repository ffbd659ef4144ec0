"""The frame around the pages: header, job bar, menus, side panel and dialogs."""
