"""False alarms, delays and causes of the monitors, beside the five-point rule, stock ADWIN and an oracle."""
