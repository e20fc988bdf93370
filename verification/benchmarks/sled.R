# Run sLED at its default sparsity on stacked tables of doubles, stored by row with the target last.
# Prints the seconds, then each table's observed statistic and its first permuted one.
args <- commandArgs(trailingOnly = TRUE)
table_count <- as.integer(args[2])
n <- as.integer(args[3])
p <- as.integer(args[4])
permutation_count <- as.integer(args[5])
connection <- file(args[1], "rb")
suppressMessages(library(sLED))
set.seed(0)

statistics <- c()
seconds <- 0
for (index in seq_len(table_count)) {
  X <- matrix(readBin(connection, "double", n * p), n, p, byrow = TRUE)
  background <- seq_len(n / 2)
  start_time <- Sys.time()
  result <- sLED(X[background, ], X[-background, ], npermute = permutation_count, verbose = FALSE)
  seconds <- seconds + as.numeric(Sys.time() - start_time, units = "secs")
  statistics <- c(statistics, result$Tn, result$Tn.permute[1])
}
close(connection)
cat("\n", seconds, statistics, "\n")
