# Writes clinical.json: simulated patients, and what survival, riskRegression, glmnet and metafor make of them.
# Run it from this folder. Other arguments give a seed, a number of rows and a file, for wider checks.
suppressMessages({
  library(survival); library(prodlim); library(riskRegression); library(glmnet); library(metafor)
  library(jsonlite)
})
given <- commandArgs(TRUE)
given <- c(given, c("1", "150", "clinical.json")[seq_len(3) > length(given)])
set.seed(as.integer(given[1]))
n <- as.integer(given[2])

d <- data.frame(id = seq_len(n), x = round(rnorm(n), 2), z = round(runif(n), 2), v = round(rnorm(n), 2),
                g = factor(sample(c("a", "b", "c"), n, TRUE)), h = factor(sample(c("u", "w"), n, TRUE)),
                w = sample(1:3, n, TRUE), fold = seq_len(n) %% 3 + 1)
lives <- cbind(rweibull(n, 1.3, 12 * exp(-0.6 * d$x - 0.4 * (d$g == "b"))), rexp(n, 0.05 * exp(d$z)),
               runif(n, 0, 40) * exp(-0.4 * d$x))
d$time <- round(apply(lives, 1, min), 3) + seq_len(n) * 1e-6  # no two alike
d$month <- ceiling(d$time)  # many ties
d$week <- ceiling(4 * d$time) / 4  # ties, but no hazard over 1, beyond which CSC's risks are no chances
d$status <- c(1, 2, 0)[apply(lives, 1, which.min)]
d$died <- as.integer(d$status > 0)
d$entry <- floor(d$month * runif(n) * (runif(n) < 0.6))
horizon <- 5
shown <- 1:6

# Each patient has a row before a treatment and a row after it.
begun <- ceiling(runif(n, 0, 12))
pieces <- tmerge(d, d, id, end = event(month, died), treated = tdc(begun))

folds <- function(rows, score) {
  sapply(1:3, function(k) score(rows[rows$fold != k, ], rows[rows$fold == k, ]))
}

start_stop <- function(formula, table, weights = NA) {
  rows <- get(table)
  fitted <- function(rows) {
    rows$case_weight <- if (is.na(weights)) 1 else rows[[weights]]
    coxph(as.formula(formula), rows, weights = case_weight, model = TRUE, robust = FALSE, eps = 1e-11)
  }
  whole <- fitted(rows)
  index <- folds(rows, function(train, test) {
    y <- eval(as.formula(formula)[[2]], test)
    concordance(y ~ predict(fitted(train), test), reverse = TRUE)$concordance
  })
  survival <- vapply(shown, function(i) {
    summary(survfit(whole, rows[i, ], se.fit = FALSE), times = horizon, extend = TRUE)$surv
  }, 0)
  list(formula = formula, table = table, weights = weights, coefficients = I(sort(unname(coef(whole)))),
       se = I(unname(sqrt(diag(vcov(whole))))[order(coef(whole))]), log_likelihood = whole$loglik[2],
       c_index = if (!grepl("strata", formula)) index, survival = if (table == "d") survival)
}
start_stop_cases <- list(
  start_stop("Surv(tstart, tstop, end) ~ x + g + treated", "pieces"),
  start_stop("Surv(tstart, tstop, end) ~ x + treated + strata(h)", "pieces", "w"),
  start_stop("Surv(entry, month, died) ~ x + z", "d"),
  start_stop("Surv(entry, month, died) ~ x + z + offset(v / 4)", "d", "w"),
  start_stop("Surv(entry, month, died) ~ x + g + strata(h)", "d")
)

# The scores of all the held-out risks at once, and the AUC of one fold with the weights of all the rows.
scores <- function(risks, time, status, censoring = "1") {
  model <- if (censoring == "1") "km" else "cox"
  found <- suppressWarnings(suppressMessages(Score(
    list(risks), as.formula(sprintf("Hist(%s, %s) ~ %s", time, status, censoring)), d, times = horizon,
    cause = 1, cens.model = model, se.fit = FALSE, null.model = FALSE, contrasts = FALSE
  )))
  list(brier = found$Brier$score$Brier, auc = found$AUC$score$AUC)
}
held_out <- function(risk) {
  found <- numeric(n)
  for (k in 1:3) found[d$fold == k] <- risk(d[d$fold != k, ], d[d$fold == k, ])
  found
}
competing <- function(time, terms, censoring = "1", cause = 1) {
  formula <- as.formula(sprintf("Hist(%s, status) ~ %s", time, terms))
  risk <- function(train, test) {
    drop(suppressWarnings(predictRisk(CSC(formula, train, cause = cause), test, horizon, cause = cause)))
  }
  c(list(formula = sprintf("Surv(%s, status) ~ %s", time, terms), cause = cause, risk = risk(d, d[shown, ]),
         censoring = if (censoring == "1") "km" else "cox"),
    if (cause == 1) scores(held_out(risk), time, "status", censoring))
}
competing_cases <- list(
  competing("time", "x + z + g"), competing("week", "x + z + g"), competing("week", "x + strata(h)"),
  competing("time", "x + z", "x + z"), competing("week", "x + z", cause = 2)
)

# CSC takes no weights, so this is the product limit of two weighted Cox models.
by_cause <- lapply(1:2, function(cause) coxph(Surv(month, status == cause) ~ x + z, d, weights = w))
weighted_risk <- vapply(shown, function(i) {
  jumps <- sapply(by_cause, function(fit) diff(c(0, summary(survfit(fit, d[i, ]), times = 1:horizon)$cumhaz)))
  sum(cumprod(c(1, 1 - rowSums(jumps)))[1:horizon] * jumps[, 1])
}, 0)
aalen_johansen <- summary(survfit(Surv(month, factor(status)) ~ 1, d), times = horizon)$pstate[2]
never <- with(d, Surv(ifelse(status == 2, 1e6, month), status == 1))

cox_risks <- function(times) {
  found <- matrix(0, n, length(times))
  for (k in 1:3) {
    fit <- coxph(Surv(time, died) ~ x + z, d[d$fold != k, ], x = TRUE)
    found[d$fold == k, ] <- predictRisk(fit, d[d$fold == k, ], times)
  }
  found
}
steps <- c(0, sort(d$time[d$time < horizon]), horizon)
integral <- Score(list(cox_risks(steps)), Hist(time, died) ~ 1, d, times = steps, metrics = "brier",
                  summary = "ibs", se.fit = FALSE, null.model = FALSE, contrasts = FALSE)
risks <- drop(cox_risks(horizon))
uncensored <- prodlim(Hist(time, died) ~ 1, d, reverse = TRUE)
reached <- sindex(uncensored$time, pmin(d$time - 1e-8, horizon))
weights <- ifelse(d$time > horizon, 1, d$died) / c(1, uncensored$surv)[1 + reached]
is_case <- d$time <= horizon & d$died == 1
one_cause <- list(
  km = scores(risks, "time", "died"), cox = scores(risks, "time", "died", "x + z"),
  integrated_brier = tail(integral$Brier$score$IBS, 1),
  calibration_slope = coef(glm(is_case ~ qlogis(risks), quasibinomial, weights = weights))[[2]],
  calibration_intercept = coef(glm(is_case ~ offset(qlogis(risks)), quasibinomial, weights = weights))[[1]]
)

glmnet.control(mxitnr = 1000, epsnr = 1e-13)
x <- model.matrix(~ g + x + z + v, d)[, -1]
y <- Surv(d$time, d$died)
penalised <- function(formula, l1_ratio, alpha, y, weights = NA, offset = NULL, free = NULL) {
  factors <- as.numeric(!colnames(x) %in% free)  # glmnet rescales them to a mean of 1
  fit <- glmnet(x, y, "cox", alpha = l1_ratio, lambda = alpha * mean(factors) * c(8, 4, 2, 1), thresh = 1e-14,
                weights = if (!is.na(weights)) d[[weights]], offset = offset, penalty.factor = factors)
  list(formula = formula, l1_ratio = l1_ratio, alpha = alpha, weights = weights, unpenalised = free,
       coefficients = unname(coef(fit)[, 4]))
}
plain <- "Surv(time, died) ~ g + x + z + v"
penalised_cases <- list(
  penalised(plain, 1, 0.06, y), penalised(plain, 0, 0.3, y), penalised(plain, 0.5, 0.1, y, "w"),
  penalised(plain, 1, 0.1, y, free = "v"),
  penalised(paste(plain, "+ offset(w / 5)"), 1, 0.05, y, offset = d$w / 5),
  penalised(paste(plain, "+ strata(h)"), 1, 0.05, stratifySurv(y, d$h)),
  penalised("Surv(entry, time, died) ~ g + x + z + v", 1, 0.05, Surv(d$entry, d$time, d$died))
)
alphas <- c(0.4, 0.2, 0.1, 0.05, 0.02, 0.005)
search <- cv.glmnet(x, y, family = "cox", foldid = d$fold, lambda = c(10, alphas), thresh = 1e-14)
# glmnet's mean deviance is over the events, or in other versions over the rows.
gains <- (search$cvm[1] - search$cvm[-1]) / (search$cvm[1] - min(search$cvm))

pooled <- lapply(list(c(3, 0.5), c(5, 0), c(12, 0.3), c(30, 0.05)), function(design) {
  variances <- round(runif(design[1], 0.01, 0.1), 4)
  estimates <- round(rnorm(design[1], 1, sqrt(variances + design[2]^2)), 4)
  fit <- rma(estimates, variances, method = "REML", test = "knha", control = list(threshold = 1e-12))
  new <- predict(fit, pi.type = "riley")
  list(estimates = estimates, variances = variances,
       values = c(fit$beta, fit$ci.lb, fit$ci.ub, sqrt(fit$tau2),
                  new$pi.lb, new$pi.ub))
})

write_json(
  list(d = d, pieces = pieces[c("id", "tstart", "tstop", "end", "treated")], horizon = horizon,
       start_stop = start_stop_cases, competing = competing_cases, weighted_risk = weighted_risk,
       aalen_johansen = aalen_johansen, competing_c_index = concordance(never ~ d$x, reverse = TRUE)$concordance,
       one_cause = one_cause, penalised = penalised_cases,
       search = list(alphas = alphas, gains = gains, best = search$lambda.min), pooled = pooled),
  given[3], dataframe = "columns", auto_unbox = TRUE, digits = I(12), na = "null", null = "null"
)
