# Seconds per factor in R's BayesFactor, on the tests in a CSV file. Run by bayes_factors.py.
suppressMessages(library(BayesFactor))
tests <- read.csv(commandArgs(trailingOnly = TRUE)[1])

best <- function(calls, work) {
  min(replicate(3, system.time(suppressMessages(for (i in seq_len(calls)) work(i)))[["elapsed"]])) / calls
}
single <- function(i, ...) ttest.tstat(tests$t[i], tests$n1[i], tests$n2[i], ...)
four <- function(i) with(tests[4 * i - 0:3, ], meta.ttestBF(t, n1, n2))
cat(best(500, single), best(500, function(i) single(i, nullInterval = c(0, Inf))), best(50, four))
