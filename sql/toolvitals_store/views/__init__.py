"""What the dashboard's pages read. Their SQL is in queries/dashboard/."""
