# Time nsprcomp on centred rows. Matrices are files of doubles, by row; the seconds are printed.
args <- commandArgs(trailingOnly = TRUE)
n <- as.integer(args[2])
p <- as.integer(args[3])
nonnegative <- as.logical(args[4])
sizes <- as.integer(args[-(1:4)])
X <- matrix(readBin(args[1], "double", n * p), n, p, byrow = TRUE)
suppressMessages(library(nsprcomp))
set.seed(0)

began <- Sys.time()
fit <- nsprcomp(X, ncomp = length(sizes), k = sizes, nneg = nonnegative)
seconds <- as.numeric(Sys.time() - began, units = "secs")

writeBin(as.vector(fit$rotation), args[1])
cat("\n", seconds, "\n")
