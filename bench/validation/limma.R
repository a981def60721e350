# Usage: Rscript limma.R DIRECTORY. Each NAME.input is replaced by NAME.output; both hold doubles.
# Input: the gene, array and channel counts, whether to estimate array weights, each array's sign,
# each gene's print-tip block, then the log2 values by gene, channel and array.
# Output: the adjusted p-values, the log2 ratios, and their lower and upper 95% limits.
suppressMessages(library(limma))

normalise_arrays <- function(values, blocks) {
  if (dim(values)[2] == 1) {
    m <- values[, 1, ]
    offsets <- apply(m - rowMeans(m, na.rm = TRUE), 2, median, na.rm = TRUE)
    m <- t(t(m) - offsets)
    return(list(m = m, a = m))
  }
  m <- values[, 2, ] - values[, 1, ]
  a <- (values[, 2, ] + values[, 1, ]) / 2
  for (block in unique(blocks)) {
    mask <- blocks == block
    m[mask, ] <- normalizeWithinArrays(new("MAList", list(M = m[mask, ], A = a[mask, ])), method = "loess")$M
  }
  list(m = m, a = a)
}

for (path in Sys.glob(file.path(commandArgs(TRUE)[1], "*.input"))) {
  numbers <- readBin(path, "double", file.size(path) / 8)
  numbers[is.nan(numbers)] <- NA
  gene_count <- numbers[1]
  array_count <- numbers[2]
  design <- cbind(1, numbers[4 + seq_len(array_count)])
  blocks <- numbers[4 + array_count + seq_len(gene_count)]
  values <- array(tail(numbers, -(4 + array_count + gene_count)), numbers[c(1, 3, 2)])
  data <- normalise_arrays(values, blocks)
  suppressWarnings({
    fit <- lmFit(data$m, design, weights = if (numbers[4] == 1) arrayWeights(data$m, design))
    intensity <- rowMeans(data$a, na.rm = TRUE)
    fit$Amean <- ifelse(is.na(intensity), median(intensity, na.rm = TRUE), intensity)
    fit <- eBayes(fit, trend = TRUE, robust = TRUE)
  })
  estimate <- fit$coefficients[, 2]
  margin <- qt(0.975, fit$df.total) * fit$stdev.unscaled[, 2] * sqrt(fit$s2.post)
  output <- c(p.adjust(fit$p.value[, 2], "BH"), estimate, estimate - margin, estimate + margin)
  writeBin(unname(output), sub("input$", "output", path))
  file.remove(path)
}
