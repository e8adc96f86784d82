# Penalised multinomial fits of the bundled penguins, by glmnet. Run it from the project's root.
library(glmnet)
penguins <- na.omit(read.csv("statcv/files/bundled/penguins.csv", na.strings = c("", "NA")))
x <- as.matrix(penguins[c("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")])
weights <- 1 + seq_len(nrow(x)) %% 3
fits <- lapply(c("0" = 0, "0.5" = 0.5, "1" = 1), function(mix) {
  fit <- glmnet(x, penguins$species, "multinomial", weights = weights, alpha = mix,
                lambda = c(0.3, 0.1, 0.02), thresh = 1e-15, maxit = 1e7)
  as.vector(sapply(coef(fit, s = 0.02), as.vector))
})
jsonlite::write_json(fits, "tests/oracles/multinomial.json", digits = NA)
