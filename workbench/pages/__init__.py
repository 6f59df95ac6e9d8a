"""The Panel and Bokeh parts that the viewer of results and the demos share."""
