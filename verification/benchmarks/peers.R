# Time one R package on one problem. Matrices are files of doubles; the seconds are printed.
args <- commandArgs(trailingOnly = TRUE)
package <- args[1]
p <- as.integer(args[3])
k <- as.integer(args[4])
rho <- as.numeric(args[5])
S <- matrix(readBin(args[2], "double", p * p), p, p)
suppressMessages(library(package, character.only = TRUE))

began <- Sys.time()
H <- if (package == "fps") {
  fps(S, ndim = k, lambda = rho)$projection[[1]]
} else {
  gradfps_prox(S, k, rho, lr = 0.02, control = list(fan_maxinc = 10, verbose = 0))$projection
}
seconds <- as.numeric(Sys.time() - began, units = "secs")

writeBin(as.vector(as.matrix(H)), args[2])
cat("\n", seconds, "\n")
