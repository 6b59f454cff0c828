"""Run the graph from a program, and watch each node's update as it comes. Needs the `demo` extra."""

import featloom

reports = featloom.bird_strikes().sample(4000, random_state=0)
settings = featloom.Settings(iterations=2)

with featloom.prepare(reports, text="remarks", target="affected_flight", settings=settings, progress=False) as search:
    graph = featloom.build_graph(checkpointer=search.checkpointer)
    for step in graph.stream({}, search.config, context=search, stream_mode="updates"):
        for node, update in step.items():
            if node == "architect":
                print(f"The Architect proposed {len(update.get('proposals', []))} definitions.")
            elif node == "executor":
                print("The hall of fame:", ", ".join(update["gains"]))
            elif node == "critic" and update:
                print("The Critic begins:", update["feedback"].splitlines()[0])
    result = search.result()

print(result)
