async def first_spike(think, *, threshold: float = 0.05):
    await think.until(spike=threshold)
    return await think.answer()
