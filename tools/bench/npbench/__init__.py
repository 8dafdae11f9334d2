"""The problems of NPBench, whose definitions these are; the code and the data are ours."""
