"""What age errors do to a fitted line. Start it with: marimo run examples/age_errors_app.py"""

import marimo

app = marimo.App(app_title="Age errors in a trend")

with app.setup:
    import marimo as mo
    from matplotlib.figure import Figure

    import xr_agedepth as xa

    CHOICES = {
        "ignore": ("Age errors ignored", "#D55E00"),
        "independent": ("Age errors included", "#0072B2"),
    }


@app.cell
def _():
    mo.md("""
    # What age errors do to a trend

    The record is simulated, so the true line is known. Ignoring age errors flattens the fitted
    line, and more samples only make it more sure of the wrong slope. The model is the published
    one, with independent age errors and independent scatter. The very first fit compiles the
    sampler, which takes a few seconds.
    """)


@app.cell
def _():
    def _slider(label, start, stop, step, value):
        return mo.ui.slider(start, stop, step, value, label=label, show_value=True, debounce=True)

    age_error = _slider("Age error (years)", 0, 500, 25, 250)
    value_error = _slider("Value error (m)", 0, 1, 0.05, 0.1)
    slope = _slider("Slope (mm/yr)", -4, 4, 0.25, 2)
    samples = _slider("Sample size", 10, 300, 10, 80)
    seed = mo.ui.button(value=0, on_click=lambda count: count + 1, label="Another record")
    mo.hstack([mo.vstack([age_error, value_error]), mo.vstack([slope, samples]), seed])
    return age_error, samples, seed, slope, value_error


@app.cell
def _(age_error, samples, seed, slope, value_error):
    data = xa.tutorial.linear_trend(
        samples=samples.value,
        slope=slope.value / 1000,
        age_error=age_error.value,
        value_error=value_error.value,
        seed=seed.value,
    )
    fits = {
        choice: xa.fit_trend(**data.data_vars, age_errors=choice, scatter="independent")
        for choice in CHOICES
    }
    return data, fits


@app.cell
def _(data, fits):
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    _axes = figure.subplots()
    _axes.errorbar(
        data.age, data.value, data.value_error, data.age_error, ".", color="0.45", ecolor="0.85"
    )
    for _choice, (_label, _colour) in CHOICES.items():
        _level = fits[_choice].predictions["level"].quantile([0.025, 0.5, 0.975], ("chain", "draw"))
        _axes.fill_between(
            _level.age, _level[0], _level[2], color=_colour, alpha=0.25, lw=0, zorder=3
        )
        _axes.plot(_level.age, _level[1], color=_colour, label=_label, zorder=4)
    _axes.plot(data.true_time, data.true_level, "k--", label="Truth", zorder=5)
    _axes.set(xlabel="Year (CE)", ylabel="Simulated sea level (m)")
    _axes.legend(frameon=False)
    mo.output.replace(figure)


@app.cell
def _(fits, slope):
    _rows = [
        "| | Slope (mm/yr) | 95% interval |",
        "|---|---|---|",
        f"| Truth | {slope.value:.2f} | |",
    ]
    for _choice, (_label, _) in CHOICES.items():
        _draws = 1000 * fits[_choice].posterior["slope"]
        _low, _middle, _high = _draws.quantile([0.025, 0.5, 0.975]).to_numpy()
        _rows.append(f"| {_label} | {_middle:.2f} | {_low:.2f} to {_high:.2f} |")
    mo.md("\n".join(_rows))


if __name__ == "__main__":
    app.run()
