#!/bin/bash
Rscript - <<'R'
trial <- read.csv("/home/analyst/trial.csv")
median_day <- function(arm) {
  days <- sort(unique(arm$days))
  hazard <- sapply(days, function(day) sum(arm$died[arm$days == day]) / sum(arm$days >= day))
  days[cumprod(1 - hazard) <= 0.5][1]
}
days <- sapply(split(trial, trial$arm), median_day)
write.csv(data.frame(arm = names(days), days), "/home/analyst/medians.csv", row.names = FALSE)
R
