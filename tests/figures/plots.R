# Saves one plot in each of R's usual formats, in the current folder.
save <- function(device, name, ...) {
  device(name, width = 8, height = 4, ...)
  barplot(c(3, 5, 2), names.arg = c("Control", "Low", "High"), col = c("red", "gold", "blue"),
          ylab = expression(beta[1] ~ "(mg/l)"), main = "Uptake by dose", cex.main = 2)
  invisible(dev.off())
}
raster <- function(device, name, ...) save(device, name, units = "in", res = 100, ...)

raster(png, "plot.png")
raster(jpeg, "plot.jpg")
raster(bmp, "plot.bmp")
for (method in c("none", "lzw", "jpeg", "zip", "lzw+p", "zip+p")) {
  raster(tiff, paste0(method, ".tif"), compression = method)
}
raster(tiff, "clear.tif", bg = "transparent")
save(pdf, "plot.pdf")
save(cairo_pdf, "cairo.pdf")
save(svg, "plot.svg")
save(postscript, "plot.eps", onefile = FALSE, horizontal = FALSE, paper = "special")
save(postscript, "landscape.eps", onefile = FALSE, paper = "special")
save(cairo_ps, "cairo.eps")
