"""When did sea level start to rise faster? A simulated salt-marsh core, with a tide gauge.

Writes sea_level_rates.csv, sea_level_fit.nc and sea_level_trend.png into the current folder.
"""

import numpy as np
import pandas as pd

import xr_agedepth as xa

# The land sinks by 1 mm a year. The sea is steady until 1650, and then rises by 2 mm a year.
GIA = 0.001
truth = xa.tutorial.changepoint_trend(slopes=(GIA, GIA + 0.002), changepoints=[1650])
core = xa.tutorial.trend_core(truth, samples=80, age_error=25)
years = np.arange(1900, 2001, 10)
noise = np.random.default_rng(0).normal(0, 0.02, years.size)
level = truth.true_level.sel(true_time=years).to_numpy() + noise
gauge = pd.DataFrame({"age": years, "value": level, "value_error": 0.02})

options = {"tide_gauges": gauge, "gia_rate": GIA, "grid": np.arange(200, 2001, 20)}
fits = {
    model: core.agedepth.fit_trend("sea_level", model=model, **options)
    for model in ("changepoint", "igp")
}
print(fits["changepoint"].agedepth.summary(), end="\n\n")
slope = fits["changepoint"].posterior["slope"]
print(f"P(the rise sped up) = {float((slope.diff('segment') > 0).mean()):.3f}")

centuries = {f"{start}s": (start, start + 100) for start in range(200, 2000, 100)}
rate = 1000 * fits["igp"].agedepth.period_rate(centuries)
faster = rate.sel(period="1900s") > rate.sel(period=slice(None, "1500s")).max("period")
print(f"P(the 1900s rose faster than every century before 1600) = {float(faster.mean()):.3f}")

table = rate.quantile([0.025, 0.5, 0.975], ("chain", "draw")).T.to_pandas()
table.rename(columns="mm/yr, {:.1%}".format).round(2).to_csv("sea_level_rates.csv")
fits["igp"].agedepth.save("sea_level_fit.nc")

level_axes, *_ = fits["changepoint"].agedepth.plot(rate_in=(1000, "mm/year"))
level_axes.set_title("Sea level from a simulated salt-marsh core and tide gauge", loc="left")
level_axes.figure.savefig("sea_level_trend.png", dpi=150)
