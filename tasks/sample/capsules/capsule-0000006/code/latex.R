write_coefficients <- function(model, path) {
  estimates <- coef(summary(model))
  terms <- sub("I(experience^2)", "experience squared", rownames(estimates), fixed = TRUE)
  terms <- sub("^sector", "sector: ", terms)
  writeLines(c(
    "\\begin{tabular}{lrr}",
    "\\hline",
    "Term & Coefficient & Standard error \\\\",
    "\\hline",
    sprintf("%s & %.4f & %.4f \\\\", terms, estimates[, 1], estimates[, 2]),
    "\\hline",
    "\\end{tabular}"
  ), path)
}
