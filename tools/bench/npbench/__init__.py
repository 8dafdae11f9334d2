"""26 problems of NPBench, whose definitions and sizes these are; the code and the data are ours."""
