# Writes time_and_space.json: simulated data, and what forecast, mgcv and glmmTMB make of them.
# Run it from this folder. Other arguments give a seed, a number of rows and a file, for wider checks.
suppressMessages({ library(forecast); library(mgcv); library(glmmTMB); library(jsonlite) })
given <- commandArgs(TRUE)
given <- c(given, c("1", "240", "time_and_space.json")[seq_len(3) > length(given)])
set.seed(as.integer(given[1]))
n <- as.integer(given[2])

# A monthly series, forecast six months ahead from each of the months 60 to 90.
series <- ts(round(50 + 0.1 * 1:96 + 6 * sin(pi * 1:96 / 6) + arima.sim(list(ar = 0.7), 96), 2), frequency = 12)
origins <- 60:90
errors <- function(method) tsCV(series, method, h = 6)[origins, ]
least_squares <- function(y, h) {
  fit <- ar.ols(y, aic = FALSE, order.max = 2, demean = FALSE, intercept = TRUE)
  list(mean = predict(fit, y, n.ahead = h)$pred)
}
scaled <- sapply(origins, function(origin) {
  accuracy(naive(subset(series, end = origin), h = 6), subset(series, start = origin + 1, end = origin + 6))[2, "MASE"]
})
forecasts <- list(y = c(series), naive = errors(naive), seasonal = errors(snaive), ar = errors(least_squares),
                  mase = scaled, future = c(least_squares(series, 6)$mean))

d <- data.frame(x = round(runif(n, 0, 800)), y = round(runif(n, 0, 500)), z = round(rexp(n), 2),
                day = sample(30:330, n, TRUE), g = factor(sample(20, n, TRUE)), h = factor(sample(6, n, TRUE)),
                f = factor(sample(c("a", "b"), n, TRUE)), w = sample(1:3, n, TRUE))
effects <- rnorm(20, 0, 0.6)[d$g] + rnorm(6, 0, 0.5)[d$h]
eta <- with(d, sin(x / 150) * cos(y / 120) + cos(2 * pi * day / 365) / 2 + sqrt(z) / 2 + effects)
d$number <- round(eta + rnorm(n, 0, 0.4), 3)
d$case <- rbinom(n, 1, plogis(2 * eta - 1))
d$count <- rnbinom(n, 1.5, mu = d$w * exp(eta))
d$amount <- round(rgamma(n, 4, 4 / exp(eta)), 3)
shown <- 1:25

additive <- function(formula, family = "gaussian", link = NULL, weights = NULL) {
  in_mgcv <- gsub("\\(1 \\| (.)\\)", "s(\\1, bs = 're')", sub(", period = c(0, 365)", "", formula, fixed = TRUE))
  d$prior <- if (is.null(weights)) 1 else d[[weights]]
  distribution <- do.call(if (family == "gamma") "Gamma" else family, as.list(c(link = link)))
  fit <- gam(as.formula(in_mgcv), distribution, d, weights = prior, method = "REML", knots = list(day = c(0, 365)))
  is_random <- sapply(fit$smooth, inherits, "random.effect")
  list(formula = formula, family = family, link = link, weights = weights, fitted = fitted(fit)[shown],
       edf = I(summary(fit)$edf[!is_random]), se = I(summary(fit)$p.table[, 2]))
}
additive_cases <- list(
  additive("number ~ s(x, y)"),
  additive("number ~ s(x, y, k = 12) + z", weights = "w"),
  additive("number ~ f + s(x, y, k = 15, by = f)"),
  additive("number ~ te(x, y)"),
  additive("number ~ te(x, y, k = c(6, 4), bs = 'tp') + f"),
  additive("number ~ te(x, y, z, k = 3)"),
  additive("number ~ te(day, x, bs = c('cc', 'cr'), period = c(0, 365))"),
  additive("number ~ s(day, bs = 'cc', period = c(0, 365))"),
  additive("count ~ te(x, y) + offset(log(w))", "poisson"),
  additive("case ~ s(x, y, k = 20)", "binomial"),
  additive("number ~ s(x, bs = 'cr') + z + (1 | g)", weights = "w"),
  additive("number ~ te(x, y) + s(z) + (1 | h) + (1 | g)"),
  additive("case ~ s(x) + (1 | g)", "binomial"),
  additive("case ~ s(x) + f + (1 | g) + (1 | h)", "binomial", "probit"),
  additive("count ~ s(z, k = 5) + offset(log(w)) + (1 | g)", "poisson"),
  additive("amount ~ s(x) + (1 | g)", "gamma", "log")
)

counts <- function(formula) {
  fit <- glmmTMB(as.formula(formula), d, nbinom2)
  list(formula = formula, coefficients = I(sort(fixef(fit)$cond)), alpha = 1 / sigma(fit),
       se = I(sqrt(diag(vcov(fit)$cond))[order(fixef(fit)$cond)]), log_likelihood = c(logLik(fit)),
       fitted = fitted(fit)[shown])
}
count_cases <- lapply(c("count ~ z + f + (1 | g)", "count ~ z + offset(log(w)) + (1 | g) + (1 | h)",
                        "count ~ cos(y / 120) + (cos(y / 120) || g)", "count ~ 1 + (1 | h/f)"), counts)

write_json(list(forecasts = forecasts, d = d, additive = additive_cases, counts = count_cases),
           given[3], dataframe = "columns", auto_unbox = TRUE, digits = I(10), null = "null")
