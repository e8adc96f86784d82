# Writes survival.json: simulated censored times, and what R's survival package makes of them.
# Run it from this folder. Other arguments give a seed, a number of rows and a file, for wider checks.
suppressMessages({library(survival); library(prodlim); library(splines); library(jsonlite)})
given <- commandArgs(TRUE)
given <- c(given, c("1", "90", "survival.json")[seq_len(3) > length(given)])
set.seed(as.integer(given[1]))
n <- as.integer(given[2])

d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
                h = sample(c("u", "v"), n, TRUE), w = sample(1:3, n, TRUE), fold = seq_len(n) %% 3 + 1)
life <- rweibull(n, 1.3, 10 * exp(-0.5 * d$x - 0.5 * (d$g == "b")))
lost <- runif(n, 0, 30)
d$time <- round(pmin(life, lost), 3) + 0.001
d$month <- floor(d$time)  # many ties, and times of zero
d$died <- as.integer(life < lost)
d$share <- round(runif(n, 0.2, 2), 2)
d$year <- 2000 + 10 * d$z
horizon <- 5
shown <- 1:6

survival_at <- function(fit, new) {
  if (inherits(fit, "survreg")) {
    return(1 - psurvreg(horizon, location(fit, new), fit$scale, fit$dist))
  }
  vapply(seq_len(nrow(new)), function(i) {
    summary(survfit(fit, new[i, ], se.fit = FALSE), times = horizon, extend = TRUE)$surv
  }, 0)
}

# predict.survreg leaves out the offset for new rows.
location <- function(fit, new) {
  offset <- model.offset(model.frame(delete.response(terms(fit)), new))
  drop(model.matrix(delete.response(terms(fit)), new, xlev = fit$xlevels) %*% coef(fit)) +
    if (is.null(offset)) 0 else offset
}

case <- function(formula, distribution = NA, weights = NA) {
  fitted <- function(rows) {
    rows$case_weight <- if (is.na(weights)) 1 else rows[[weights]]
    if (is.na(distribution)) {
      coxph(as.formula(formula), rows, weights = case_weight, model = TRUE, eps = 1e-11, iter.max = 100)
    } else {
      survreg(as.formula(formula), rows, weights = case_weight, dist = distribution, rel.tolerance = 1e-13)
    }
  }
  whole <- fitted(d)
  y <- eval(as.formula(formula)[[2]], d)
  times <- y[, 1]
  events <- y[, 2]
  censoring <- if (all(events == 1)) list(time = 0, surv = 1) else prodlim(Hist(times, events) ~ 1, reverse = TRUE)
  uncensored <- function(at) c(1, censoring$surv)[findInterval(at, censoring$time) + 1]
  ipcw <- ifelse(times > horizon, 1 / uncensored(horizon), events / uncensored(times - 1e-6))
  folds <- lapply(1:3, function(k) {
    held <- d$fold == k
    fit <- fitted(d[!held, ])
    scores <- list(brier = mean(ipcw[held] * ((times[held] > horizon) - survival_at(fit, d[held, ]))^2))
    if (grepl("strata", formula)) return(scores)
    risk <- if (is.na(distribution)) predict(fit, d[held, ], type = "lp") else -location(fit, d[held, ])
    pairs <- concordance(y[held] ~ risk, reverse = TRUE)
    scores <- c(scores, c_index = pairs$concordance, c_se = sqrt(pairs$var))
    if (is.na(distribution)) return(scores)
    chance <- ifelse(events[held] == 1, dsurvreg(times[held], -risk, fit$scale, distribution),
                     1 - psurvreg(times[held], -risk, fit$scale, distribution))
    c(scores, log_score = -mean(log(chance)))
  })
  has_scale <- !is.na(distribution) && distribution != "exponential"
  list(formula = formula, distribution = distribution, weights = weights,
       coefficients = I(unname(c(coef(whole), if (has_scale) log(whole$scale)))),
       se = I(unname(sqrt(diag(vcov(whole))))), log_likelihood = tail(whole$loglik, 1),
       aic = AIC(whole), bic = BIC(whole), survival = survival_at(whole, d[shown, ]),
       median = if (is.na(distribution)) NA else qsurvreg(0.5, location(whole, d[shown, ]), whole$scale, distribution),
       folds = do.call(rbind, lapply(folds, as.data.frame)))
}

cases <- list(
  case("Surv(time, died) ~ x + g"),
  case("Surv(month, died + 1) ~ x * h + z"),
  case("Surv(month, died == 1) ~ g + h", weights = "w"),
  case("Surv(month, died) ~ x + z + strata(g)", weights = "share"),
  case("Surv(time, died) ~ x + offset(z) + strata(g, h)"),
  case("Surv(month, died) ~ x + offset(z)", weights = "w"),
  case("Surv(time) ~ I(x * 1e7) + year"),
  case("Surv(time, died) ~ x + g", "weibull"),
  case("Surv(month + 1, died) ~ x + offset(z)", "weibull", "share"),
  case("Surv(time, died) ~ x * h", "lognormal", "w"),
  case("Surv(time, died) ~ x + year", "loglogistic"),
  case("Surv(time, died) ~ 0 + g + offset(z)", "exponential")
)
small <- coxph(Surv(month, died) ~ x + strata(h), d)
curve <- summary(survfit(Surv(month, died) ~ 1, d), times = horizon)
others <- list(
  cox_lr = anova(small, update(small, . ~ . + g))$Chisq[2],
  weibull_lr = 2 * diff(vapply(c("exponential", "weibull"), function(name) {
    survreg(Surv(time, died) ~ x, d, dist = name)$loglik[2]
  }, 0)),
  step = I(attr(terms(step(coxph(Surv(month, died) ~ x + z + g + h + w, d), trace = 0)), "term.labels")),
  kaplan_meier = curve$surv, greenwood = curve$std.err
)
write_json(list(data = d, horizon = horizon, cases = cases, others = others), given[3],
           dataframe = "columns", auto_unbox = TRUE, digits = I(12), na = "null")
