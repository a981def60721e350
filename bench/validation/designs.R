# limma's adjusted p-values for each problem in a directory, written beside it as doubles.
# A problem holds doubles: the counts of genes, arrays, coefficients, contrasts and channels, and
# whether to test the contrasts together; then the design, the contrasts, M and A.
suppressMessages(library(limma))

for (path in list.files(commandArgs(TRUE)[1], "[.]design$", full.names = TRUE)) {
  input <- file(path, "rb")
  sizes <- readBin(input, "double", 6)
  read_matrix <- function(rows, columns) matrix(readBin(input, "double", rows * columns), rows)
  design <- read_matrix(sizes[2], sizes[3])
  contrasts <- read_matrix(sizes[3], sizes[4])
  m <- read_matrix(sizes[1], sizes[2])
  a <- read_matrix(sizes[1], sizes[2])
  close(input)
  m[is.nan(m)] <- NA
  if (sizes[5] == 2) {
    for (array in seq_len(sizes[2])) m[, array] <- loessFit(m[, array], a[, array])$residuals
  } else {
    m <- a <- sweep(m, 2, apply(m - rowMeans(m), 2, median, na.rm = TRUE))
  }
  fit <- suppressWarnings(contrasts.fit(lmFit(m, design), contrasts))
  fit$Amean <- rowMeans(a, na.rm = TRUE)
  fit <- suppressWarnings(eBayes(fit, trend = TRUE, robust = TRUE))
  p_values <- if (sizes[6] == 1) cbind(fit$F.p.value) else fit$p.value
  writeBin(as.vector(apply(p_values, 2, p.adjust, "BH")), sub("design$", "adjusted", path))
  unlink(path)
}
