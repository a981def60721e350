"""Colours that all plots share."""

# Okabe and Ito's palette, which stays distinct under the common colour vision deficiencies.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
SKY_BLUE, PURPLE = "#56b4e9", "#cc79a7"
GREY, LIGHT_GREY, BLACK, WHITE = "#7d8791", "#d5dae0", "#2b333b", "#ffffff"
UP_COLOUR, DOWN_COLOUR = VERMILION, BLUE
CATEGORY_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION, BLACK, "#8c6d31")

# Evenly spaced stops of the colour scales, from the lowest value to the highest.
DIVERGING_COLOURS = ("#08467f", "#5ba3cf", "#f7f7f7", "#ee8f62", "#9c2410")
SEQUENTIAL_COLOURS = ("#f7fbff", "#9ecae1", "#3787c0", "#08306b")
MISSING_COLOUR = "#b5bcc4"
