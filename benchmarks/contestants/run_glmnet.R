# glmnet, timed inside R, by the protocol of serve.py. The variant is its `type.gaussian`.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)
arguments <- commandArgs(trailingOnly = TRUE)
load <- function(name) {
  file <- file.path(arguments[1], name)
  readBin(file, "double", file.size(file) / 8)
}
problem <- as.list(read.dcf(file.path(arguments[1], "problem.dcf"))[1, ])
rows <- as.integer(problem$rows)
X <- if (problem$sparse == "True") {
  Matrix::sparseMatrix(load("indices"), p = load("indptr"), x = load("data"), index1 = FALSE,
                       dims = c(rows, as.integer(problem$features)))
} else {
  matrix(load("X"), rows)
}
y <- drop(matrix(load("y"), rows))
ratios <- load("ratios")
alphas <- matrix(load("alphas"), ncol = length(ratios))

fit <- function(row, tolerance, call, ...) {
  call(X, y, family = if (is.matrix(y)) "mgaussian" else problem$family, alpha = ratios[row],
       lambda = alphas[, row], standardize = FALSE, type.gaussian = arguments[2],
       control = list(thresh = tolerance, maxit = 1e9), ...)
}

# Intercept first, then by output, then by alpha.
flatten <- function(model) {
  parts <- coef(model)
  as.vector(do.call(rbind, lapply(if (is.list(parts)) parts else list(parts), as.matrix)))
}

input <- file("stdin", "r")
cat("ready\n")
while (length(line <- readLines(input, 1))) {
  words <- strsplit(line, " ")[[1]]
  tolerance <- as.numeric(words[2])
  began <- Sys.time()
  models <- if (words[1] == "path") {
    lapply(seq_along(ratios), fit, tolerance, glmnet)
  } else {
    lapply(seq_along(ratios), fit, tolerance, cv.glmnet, foldid = load("fold_ids") + 1)
  }
  seconds <- as.numeric(Sys.time() - began, units = "secs")
  if (words[1] == "path") writeBin(unlist(lapply(models, flatten)), file.path(arguments[1], "fits"))
  cat(seconds, "\n")
}
