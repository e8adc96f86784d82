# Writes weights.json: weighted trees and multinomial fits, and penalties with factors of zero. Run it in this folder.
suppressMessages({library(rpart); library(nnet); library(glmnet); library(jsonlite)})
set.seed(1)
n <- 90
d <- data.frame(a = round(rnorm(n), 3), b = round(runif(n), 3), c = round(rexp(n), 3),
                g = sample(c("p", "q", "r"), n, TRUE), w = round(runif(n, 0.2, 4), 2))
eta <- d$a - d$b + 0.4 * d$c + 0.5 * (d$g == "q")
d$y <- round(eta + rnorm(n), 3)
d$yes <- rbinom(n, 1, plogis(eta))
d$count <- rpois(n, exp(eta / 2))
d$grade <- c("low", "mid", "top")[findInterval(eta + rnorm(n), c(-0.5, 0.7)) + 1]
trees <- lapply(c(y = "y", grade = "grade"), function(y) {
  fit <- rpart(reformulate(c("a", "b", "c"), y), d, weights = w, cp = 1e-9, xval = 0)  # at 0, rounding keeps useless splits
  list(cp = fit$cptable[, "CP"], leaves = fit$cptable[, "nsplit"] + 1, fitted = unname(as.matrix(predict(fit))))
})
fit <- multinom(grade ~ a + g, d, weights = w, reltol = 1e-16, maxit = 1000, trace = FALSE, Hess = TRUE)
multinomial <- list(coef = c(t(coef(fit))), se = c(t(summary(fit)$standard.errors)), aic = AIC(fit))
x <- model.matrix(~ g + a + b + c, d)[, -1]
nets <- mapply(function(y, family, mix) {
  fit <- glmnet(x, d[[y]], family, d$w, alpha = mix, lambda = 0.03, penalty.factor = c(0, 0, 1, 0, 1), thresh = 1e-16)
  largest <- glmnet(x, d[[y]], family, d$w, alpha = mix, penalty.factor = c(0, 0, 1, 0, 1), thresh = 1e-16)$lambda[1]
  list(response = y, family = family, mix = mix, coef = as.vector(coef(fit)), largest = largest)
}, c("y", "yes", "yes", "count"), c("gaussian", "binomial", "binomial", "poisson"), c(1, 0, 1, 0.5), SIMPLIFY = FALSE, USE.NAMES = FALSE)
write_json(list(data = as.list(d), trees = trees, multinomial = multinomial, nets = nets), "weights.json", digits = I(10), auto_unbox = TRUE)
