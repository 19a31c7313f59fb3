"""What works on files: bags, labels, results, reports, the simulator and the command line."""
