# A Mincer wage equation with union membership and sector effects.

source("latex.R")

workers <- read.table("../data/workers.txt", header = TRUE, sep = ";")
model <- lm(log(wage) ~ schooling + experience + I(experience^2) + union + sector, workers)
write_coefficients(model, "../results/table1.tex")

cat("Observations:", nobs(model), "\n")
cat(sprintf("Adjusted R-squared: %.4f\n", summary(model)$adj.r.squared))
cat(sprintf("Union wage premium (%%): %.2f\n", 100 * expm1(coef(model)[["union"]])))

medians <- sort(tapply(workers$wage, workers$sector, median), decreasing = TRUE)
cat("Three best-paid sectors: ", paste(names(medians)[1:3], collapse = ", "), "\n", sep = "")

pdf("../results/median_wages.pdf", width = 6, height = 4)
barplot(medians, ylab = "Median hourly wage", main = "Wages by sector")
invisible(dev.off())
