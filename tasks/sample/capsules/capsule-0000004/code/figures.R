# Figures 1 and 2: the course of pain in each arm, and its change over the trial.

scores <- read.csv("../data/pain_scores.csv")
means <- tapply(scores$pain, scores[c("week", "arm")], mean)
colours <- c("#0072B2", "#D55E00", "#666666")

png("../results/figure1.png", width = 560, height = 420)
matplot(as.numeric(rownames(means)), means, type = "b", lty = 1, lwd = 2, pch = 15:17, col = colours,
        ylim = c(20, 75), xlab = "Week", ylab = "Pain intensity", main = "Figure 1. Mean score by arm",
        cex.lab = 1.3)
legend("bottomleft", colnames(means), col = colours, lwd = 2, pch = 15:17, bty = "n", cex = 1.3)
invisible(dev.off())

first <- scores[scores$week == min(scores$week), ]
last <- scores[scores$week == max(scores$week), ]
both <- merge(first, last, by = c("patient", "arm"), suffixes = c("_first", "_last"))

pdf("../results/figure2.pdf", width = 6, height = 4.5)
boxplot(pain_last - pain_first ~ arm, both, border = colours, col = "white", xlab = "",
        ylab = "Change from baseline", main = "Figure 2. Change by the last visit")
invisible(dev.off())

cat("Saved both figures\n")
