# Writes rcs.json: the knots and columns of rms::rcs, or null where it refuses. Run it in this folder.
suppressMessages(library(rms))
set.seed(1)
samples <- list(
  large = round(rnorm(120), 3), small = round(rexp(40), 3), tiny = round(runif(9), 3),
  few_values = sample(1:6, 50, TRUE), tied_inside = rpois(150, 4),
  tied_low = c(rep(0, 30), round(rexp(110), 3)), tied_low_small = c(rep(0, 10), round(rexp(50), 3)),
  tied_high = c(round(runif(60), 3), rep(1, 12)), tied_ends = c(rep(0, 9), round(runif(70), 3), rep(1, 9)),
  mostly_one = c(1:9, rep(10, 100), 11:19), mostly_one_small = c(1:7, rep(8, 60), 9:14)
)
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
cases <- sapply(names(samples), function(name) {
  x <- samples[[name]]
  fits <- sapply(3:7, function(k) {
    capture.output(basis <- tryCatch(suppressWarnings(rcs(x, k)), error = function(e) NULL))
    if (is.null(basis)) return(sprintf('"%d": null', k))
    sprintf('"%d": {"knots": %s, "sums": %s}', k, numbers(attr(basis, "parms")), numbers(colSums(unclass(basis))))
  })
  sprintf('"%s": {"x": %s, "fits": {\n%s}}', name, numbers(x), paste(fits, collapse = ",\n"))
})
writeLines(c("{", paste(cases, collapse = ",\n"), "}"), "rcs.json")
