"""Give a finished search more iterations, then open its result as a later program would. Needs the `demo` extra.

A search that was killed goes on by the same call to `resume`.
"""

import tempfile

import featloom

reports = featloom.bird_strikes().sample(4000, random_state=0)

with tempfile.TemporaryDirectory() as run_dir:
    settings = featloom.Settings(iterations=1)
    first = featloom.discover(reports, text="remarks", target="affected_flight", settings=settings, run_dir=run_dir)
    print("After one iteration:", [feature.name for feature in first.features])

    featloom.resume(run_dir, settings=featloom.Settings(iterations=3))

    result = featloom.load(run_dir)
    print(result)
    print(result.predict_proba(reports.head(3)))
