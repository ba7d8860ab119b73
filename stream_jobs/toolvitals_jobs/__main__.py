from toolvitals_jobs.cli import main

main(prog_name="toolvitals")
