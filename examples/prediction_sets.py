"""Sets of handwritten digits that hold the true one 99% of the time. Needs a running `giveortake serve`."""

from sklearn.datasets import load_digits

from giveortake import Client

digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
known, new = digits[:1400], digits[1400:]

client = Client()
model = {"estimator": "logistic", "params": {"alpha": 10}}
client.calibrate(known, "target", name="digits", task="classification", model=model)
results = client.predict("digits", new, confidence=0.99, keep="target")

print(results[results["set"].map(len) > 1].head())
print(f"Covered: {results.apply(lambda row: row['target'] in row['set'], axis=1).mean():.3f}")
