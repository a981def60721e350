# limma's counterpart of a default fit: Rscript limma_fit.R TARGETS TABLE TREATMENT OUTPUT
library(limma)
arguments <- as.list(setNames(commandArgs(TRUE), c("targets", "table", "treatment", "output")))
targets <- read.delim(arguments$targets)

# Only the annotation and the foregrounds are parsed, with their types declared.
header <- scan(arguments$table, "", sep = "\t", nlines = 1, quiet = TRUE)
types <- ifelse(endsWith(header, ".fg"), "numeric", ifelse(seq_along(header) <= 2, "character", "NULL"))
spots <- read.delim(arguments$table, colClasses = types, check.names = FALSE)
channels <- lapply(c(R = "Cy5", G = "Cy3"), function(dye) {
  as.matrix(spots[sprintf("%s.%s.fg", targets[[1]], dye)])
})

normalised <- normalizeWithinArrays(new("RGList", channels), method = "loess")
orientation <- (targets$Cy5 == arguments$treatment) - (targets$Cy3 == arguments$treatment)
fit <- eBayes(lmFit(normalised, cbind(dye = 1, orientation)), trend = TRUE, robust = TRUE)
genes <- topTable(fit, "orientation", number = Inf, sort.by = "none", confint = TRUE)
write.table(cbind(spots[1:2], genes), arguments$output, sep = "\t", row.names = FALSE)
