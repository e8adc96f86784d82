# Writes gam.json: fits by mgcv::gam(method = "REML"), with a tight tolerance. Run it in this folder.
suppressMessages({library(mgcv); library(jsonlite)})
set.seed(1)
simulate <- function(n) {
  d <- data.frame(x = round(runif(n), 4), z = round(rnorm(n), 3), hour = sample(0:24, n, TRUE),
                  g = sample(c("a", "b", "c"), n, TRUE), w = round(runif(n, 0.3, 3), 2), o = round(rnorm(n, 0, 0.2), 2))
  f <- sin(6 * d$x) + 0.4 * d$z + 0.3 * (d$g == "b") + 0.5 * cos(d$hour * pi / 12)
  cbind(d, y = round(f + rnorm(n, 0, 0.5), 3), yes = rbinom(n, 1, plogis(1.5 * f)), count = rpois(n, exp(1 + f / 2)),
        hits = rbinom(n, 5, plogis(f)), size = round(rgamma(n, 8, 8 / exp(f / 3)), 3),
        claims = round(rgamma(n, 2 * rpois(n, exp(f)), 2), 3))
}
d <- simulate(150)
new <- simulate(8)
new$x[1:2] <- c(-0.2, 1.3)
new$hour[3:4] <- c(-3, 30)
case <- function(formula, family = "gaussian", link = "identity", weighted = FALSE) {
  in_r <- if (family == "tweedie") Tweedie(1.5, power(0)) else get(sub("gamma", "Gamma", sub("_", ".", family)))(link)
  d$prior <- if (weighted) d$w else 1
  fit <- gam(as.formula(formula), in_r, transform(d, g = factor(g)), weights = prior, method = "REML",
             control = gam.control(newton = list(conv.tol = 1e-9), scale.est = "pearson"))
  ends <- transform(d[1:2, ], x = range(d$x))
  first <- predict(fit, ends, type = "terms", se.fit = TRUE)
  list(formula = formula, family = family, link = link, weighted = weighted, edf = I(summary(fit)$edf),
       predicted = as.vector(predict(fit, new, type = "response")), intercept = unname(summary(fit)$p.table[1, 1:2]),
       dispersion = fit$sig2, ends = if ("s(x)" %in% colnames(first$fit)) unname(cbind(first$fit[, "s(x)"], first$se.fit[, "s(x)"])) else NA)
}
cases <- list(
  case("y ~ s(x) + s(z) + g"),
  case("y ~ s(x, bs = 'cr', k = 15) + s(hour, bs = 'cc') + offset(o)", weighted = TRUE),
  case("y ~ g + s(x, by = g, k = 6)"),
  case("y ~ s(x) + s(hour, by = z, k = 5)"),
  case("y ~ s(hour) + s(x, by = ordered(g), bs = 'cr')"),
  case("yes ~ s(x) + s(z)", "binomial", "logit"),
  case("yes ~ s(x) + z", "binomial", "probit"),
  case("cbind(hits, 5 - hits) ~ s(x) + z", "binomial", "cloglog"),
  case("count ~ s(x) + s(hour, bs = 'cc') + offset(o)", "poisson", "log", TRUE),
  case("size ~ s(x) + z", "gamma", "log", TRUE),
  case("size ~ s(x) + z", "gamma", "inverse"),
  case("size ~ s(x) + z", "inverse_gaussian", "log"),
  case("size ~ s(x) + z", "gaussian", "log"),
  case("claims ~ s(x) + z", "tweedie", "log")
)
write_json(list(data = as.list(d), new = as.list(new), cases = cases), "gam.json", digits = I(8), auto_unbox = TRUE)
