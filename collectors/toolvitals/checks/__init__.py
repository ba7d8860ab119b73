"""Pure checks of one call, one result and one run, shared by collector, guard and processor."""
