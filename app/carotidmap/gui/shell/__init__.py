"""What surrounds the workspaces: menus, header, banner, status bar and first screen."""
